module oats.example/examples

go 1.26.0
