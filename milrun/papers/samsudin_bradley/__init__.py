"""Samsudin & Bradley's figures and claims."""
