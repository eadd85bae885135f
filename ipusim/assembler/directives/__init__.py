"""The directives that are left after both macro layers."""
