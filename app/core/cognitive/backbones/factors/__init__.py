"""Models in which a learner is more than one number: general ability, further dimensions and concept offsets."""
