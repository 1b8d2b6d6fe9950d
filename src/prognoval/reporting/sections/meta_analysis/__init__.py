"""Tables, forest plots and findings for pooled estimates."""
