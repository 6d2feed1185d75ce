name: squirrel
_target_: sheafpinn.data.published.wikipedia
folder: squirrel
