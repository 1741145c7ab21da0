"""Language models, behind one interface. None is used until the user picks one."""
