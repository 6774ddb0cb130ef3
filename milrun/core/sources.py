from milrun.core.bags import BagList, Joined, Regrouped, join

__all__ = ["BagList", "Joined", "Regrouped", "join"]
