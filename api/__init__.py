"""The Litestar application: thin translations onto the request pipeline."""
