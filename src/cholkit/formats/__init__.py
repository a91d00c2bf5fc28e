"""The files that cholkit stores: one model for each, and one reader for all."""
