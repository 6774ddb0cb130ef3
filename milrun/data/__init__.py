"""From files to a `Dataset`, in three steps, which `loading` runs.

`read` knows the formats, and gives `RawData`, whose columns have no roles. `infer` makes the guesses about
the training data, and records them in a `Schema`. `apply` makes bags by a schema, for training data and new
bags alike.

The last two steps share two views of the data. `InstanceRows` has a row for each instance, and
`BagTable` has what is known of each bag, with the label tables joined to it. A `Journal` collects their
findings. `audit` then looks in a finished `Dataset` for what could mislead a model.
"""
