"""Small studies of what the models can learn. Nothing on the training path imports them."""
