// Hello prints its name, rank and arguments, and waits for its input to end.
package main

import (
	"fmt"
	"io"
	"os"
)

func main() {
	fmt.Println(os.Args[0], os.Getenv("PMI_RANK"), os.Args[1:])
	_, _ = io.Copy(io.Discard, os.Stdin)
}
