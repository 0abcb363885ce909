"""Sign-in and access control for a worker's HTTP port. docs/sign-in.md describes them."""
