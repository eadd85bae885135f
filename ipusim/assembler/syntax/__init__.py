"""What every stage needs to read text: files, lines, statements, operands, and their mistakes."""
