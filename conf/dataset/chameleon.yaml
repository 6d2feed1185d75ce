name: chameleon
_target_: sheafpinn.data.published.wikipedia
folder: chameleon
