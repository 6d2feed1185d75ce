import sys

from sheafpinn.cli import main

sys.exit(main())
