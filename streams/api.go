package streams

const apiInfo = "$JS.API.STREAM.INFO."
