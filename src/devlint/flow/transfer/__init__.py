"""The transfer functions: what each operation does to the values of the function being solved."""
