name: wisconsin
_target_: sheafpinn.data.published.webkb
folder: wisconsin
