name: actor
_target_: sheafpinn.data.published.actor
