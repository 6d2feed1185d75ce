name: treebank
_target_: sheafpinn.data.treebank.treebank
