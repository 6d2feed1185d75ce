name: squirrel_filtered
_target_: sheafpinn.data.published.filtered_wikipedia
folder: squirrel_filtered
