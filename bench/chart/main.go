// Command chart draws the ratios in the tables of a Markdown page as an SVG image:
//
//	go run ./bench/chart < docs/performance.md > docs/performance.svg
package main

import (
	"io"
	"log"
	"os"
)

func main() {
	page, err := io.ReadAll(os.Stdin)
	if err == nil {
		err = draw(os.Stdout, panelsOf(string(page)))
	}
	if err != nil {
		log.Fatal(err)
	}
}
