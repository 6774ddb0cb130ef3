"""From files to a `Dataset`, in three steps.

`read` knows the formats, and gives tables whose columns have no roles. `infer` makes every guess about the
training data, and records it in a `Schema`. `apply` makes bags by a schema, for training data and new bags
alike. `bag_table` has the joins, filters and pooling that those two share, and `loading` runs the steps.
"""
