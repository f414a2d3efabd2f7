"""The ways in for users of DNMetis, msame and ais_bench."""
