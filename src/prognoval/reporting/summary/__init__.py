"""The plain-language summary on the first screen of every report, derived from its estimates."""
