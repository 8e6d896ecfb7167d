"""Finding ids that identify nothing: one that gathers events without end, and those that go missing."""
