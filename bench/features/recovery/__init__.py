"""How soon jobs run again after each kind of death, and what faults cost."""
