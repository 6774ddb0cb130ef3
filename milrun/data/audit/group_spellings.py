"""Groups whose names differ only in case, as P1 and p1 do. One patient is then taken for two."""

from collections import defaultdict

import numpy as np

from milrun.data.audit.study import Finding, Study, caseless
from milrun.data.tables.instances import listed, quoted


def check(study: Study) -> list[Finding]:
    dataset, findings = study.dataset, []
    for role, cells in (("group", dataset.groups), ("pool", dataset.ids if dataset.members else None)):
        header = dataset.roles.get(role, "")
        if cells is None or len(set(keys := caseless(header, cells))) == len(set(cells)):
            continue
        if study.parts(np.unique(keys, return_inverse=True)[1]):
            spellings = defaultdict(set)
            for key, cell in zip(keys, cells, strict=True):
                spellings[key].add(cell)
            twins = (" and ".join(map(quoted, sorted(own))) for own in spellings.values() if len(own) > 1)
            text = (
                f"Some values for --{role} differ only in case, and count as different: {listed(twins, 3)}. "
                "If they name one patient, that patient can be on both sides of a split. Spell them alike."
            )
            findings.append(Finding("groups", header, text))
    return findings
