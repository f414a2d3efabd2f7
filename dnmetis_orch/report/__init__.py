"""Views of a plan and a report: terminal, JSON, JUnit, Markdown and HTML."""
