"""Chooses a bin for each conveyor log and hands it to the PLC."""
