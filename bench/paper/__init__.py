"""Rebuild the tables and figures of the LWDR paper: python -m bench.paper FOLDER."""
