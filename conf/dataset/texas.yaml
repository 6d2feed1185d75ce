name: texas
_target_: sheafpinn.data.published.webkb
folder: texas
