"""Raw options parsed into typed specifications."""
