name: cornell
_target_: sheafpinn.data.published.webkb
folder: cornell
