package wire

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLongMessagesComeOutWholeAndStaySo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var sent, got []string
	f := frame{limit: 4 * blockSize}
	for _, size := range []int{0, 1, blockSize, blockSize + 1, 2 * blockSize, 4*blockSize + 1, 3*blockSize - 1, 4 * blockSize, 9 * blockSize, 5} {
		for _, longestChunk := range []int{100, blockSize, 3 * blockSize} {
			message := make([]byte, size)
			for i := range message {
				message[i] = byte('a' + random.IntN(26))
			}
			if size > f.limit {
				copy(message, `{"id":7,"a":"`)
			}
			for rest := message; len(rest) > 0; {
				n := min(len(rest), 1+random.IntN(longestChunk))
				f.add(rest[:n])
				rest = rest[n:]
			}
			text, err := f.finish()
			if large, ok := errors.AsType[*TooLarge](err); ok != (size > f.limit) || ok && large.ID != "7" {
				t.Fatalf("%d bytes: %+v", size, err)
			} else if !ok {
				sent, got = append(sent, string(message)), append(got, text)
			}
		}
	}
	if strings.Join(sent, "\n") != strings.Join(got, "\n") {
		t.Error("a message was changed")
	}
}
