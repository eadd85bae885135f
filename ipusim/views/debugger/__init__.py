"""A debugger that takes gdb's commands, and runs backwards as well as forwards."""
