"""The networks that a base model can be, and the choice between them."""
