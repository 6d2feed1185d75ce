"""The named experiments of `sheafpinn benchmark`."""
