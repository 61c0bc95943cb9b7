"""A model as data: the state that is stored, and the way up from earlier formats."""
