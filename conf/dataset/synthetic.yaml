name: synthetic
_target_: sheafpinn.data.synthetic.contextual_block_model
