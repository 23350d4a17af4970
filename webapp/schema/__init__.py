"""The OpenAPI document. Its requests come from the endpoints' own shapes."""
