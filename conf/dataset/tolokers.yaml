name: tolokers
_target_: sheafpinn.data.published.heterophilous
folder: tolokers
