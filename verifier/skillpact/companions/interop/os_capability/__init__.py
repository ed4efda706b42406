"""os-capability: the document in which a skill tells an agent OS which ids its tools provide."""
