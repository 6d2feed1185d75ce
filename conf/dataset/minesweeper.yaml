name: minesweeper
_target_: sheafpinn.data.published.heterophilous
folder: minesweeper
