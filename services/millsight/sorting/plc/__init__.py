"""Hands decisions to the PLC over Modbus TCP."""
