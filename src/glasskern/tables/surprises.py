from glasskern.tables.schema import UsualShares as UsualShares  # noqa: F401  FORWARD
