"""Internal. Lowers one file's syntax tree to flat operations, as plain data without positions."""
