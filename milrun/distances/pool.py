"""Pool's former home, until its importers have moved."""

from milrun.distances.view import Pool as Pool
