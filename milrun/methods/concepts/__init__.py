"""Learners that look for one region of feature space which only positive bags reach."""
