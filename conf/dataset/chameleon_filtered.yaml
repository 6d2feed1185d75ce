name: chameleon_filtered
_target_: sheafpinn.data.published.filtered_wikipedia
folder: chameleon_filtered
