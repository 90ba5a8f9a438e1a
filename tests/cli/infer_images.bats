#!/usr/bin/env bats
# tch infer on images, folders and lists of paths.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    tch train -q stripes.ini -o run
    cp "$IMAGES"/* run/model.bin .
}

@test "a record is the source, the label and its probability" {
    expect 0 infer model.bin lower.png top.jpg upper.png
    equal "$(labels)|$stderr" "lower.png lower;top.jpg top;upper.png upper|"
    true_that "$(cut -f3- <<<"${lines[0]}") > 0.8"
}

@test "every form of the model gives the same records" {
    local wanted
    wanted=$(tch infer model.bin top.png --top 3)
    tch export --safetensors run -o weights
    same "$(tch infer run top.png --top 3)" "$wanted"
    same "$(tch infer run/best.pt top.png --top 3)" "$wanted"
    same "$(tch infer stripes.ini -w weights top.png --top 3)" "$wanted"
    same "$(tch infer stripes.ini -w run top.png --top 3)" "$wanted"
    same "$(tch infer model.bin -w weights top.png --top 3)" "$wanted"
}

@test "an image and the array of its pixels give the same result" {
    npy top.npy '1, 1, 4, 4' 1 1 1 1 0 0 0 0 0 0 0 0 0 0 0 0
    same "$(tch infer model.bin top.npy --top 3 | cut -f2-)" "$(tch infer model.bin top.png --top 3 | cut -f2-)"
}

@test "a model that was trained on labels without names gives their numbers" {
    tch train -q stripes.ini data.classes=None -o nameless
    expect 0 infer nameless/model.bin lower.png
    equal "$(labels)" "lower.png 2"
    expect 0 infer nameless/last.pt lower.png
    equal "$(labels)" "lower.png 2"
}

@test "weights that were trained with a transform bring a notice to a model without one" {
    expect 0 infer net.ini -w run/best.pt top.png
    holds "$stderr" "were trained with transform = [Normalize([0.3], [0.4])]"
}

@test "--top appends pairs in falling order, in each format" {
    IFS=$TAB read -r _ label first _ second _ third < <(tch infer model.bin top.png --top 3)
    equal "$label" top
    true_that "$first > $second && $second >= $third"
    close "$first + $second + $third" 1
    expect 0 infer model.bin top.png --top 2 --format csv
    equal "${lines[0]}" "source,label,probability,label_2,probability_2"
    expect 0 infer model.bin top.png --format jsonl
    equal "$output" "{\"source\": \"top.png\", \"label\": \"top\", \"probability\": $first}"
    expect 0 infer model.bin top.png --format jsonl --top 2
    holds "$output" "\"probability\": [$first, $second]}"
}

@test "a folder is read in order, without its litter" {
    mkdir -p photos/b photos/.ipynb_checkpoints
    cp top.png photos/b/png-in-disguise.jpg
    cp top.jpg photos/X.JPG
    cp lower.png photos/a
    cp upper.png photos/.ipynb_checkpoints/x.png
    echo litter | tee photos/.DS_Store photos/._x.jpg photos/Thumbs.db photos/README.txt
    ln -s .. photos/b/loop
    expect 0 infer model.bin photos/
    equal "$(labels)" "photos/X.JPG top;photos/a lower;photos/b/png-in-disguise.jpg top"
    mkdir empty
    refused 1 "empty holds no PNG, JPEG or WebP images" infer model.bin empty
}

@test "a bad image gets an error record and a line on stderr, and the rest still run" {
    head -c 50 top.png >cut.png
    expect 1 infer model.bin absent.png top.png cut.png wide.png net.ini lower.png
    equal "$(labels)" "absent.png ERROR;top.png top;cut.png ERROR;wide.png ERROR;net.ini ERROR;lower.png lower"
    equal "${#stderr_lines[@]}" 4
    holds "${lines[3]}" "wide.png: it is 5 pixels high and 6 wide"
    expect 1 infer model.bin absent.png --format jsonl
    equal "$output" '{"source": "absent.png", "error": "cannot open absent.png: No such file or directory"}'
}

@test "in an array a bad image is a row of NaNs, and with no good one there is no file" {
    expect 1 infer model.bin absent.png top.png wide.png -o out.npy
    model same.ini 'float32[batch, 3]' x
    equal "$(tch infer same.ini out.npy | grep nan | flat)" "1 nan nan nan;3 nan nan nan"
    expect 1 infer model.bin absent.png -o none.npy
    [[ ! -e none.npy ]]
}

@test "a list of paths gives one record a line, however untidy" {
    expect 1 infer model.bin < <(printf '\xef\xbb\xbftop.png\r\n\n\tupper.png  \r\nrun\nlower.png')
    equal "$(labels)" "top.png top; ERROR;upper.png upper;run ERROR;lower.png lower"
    expect 0 infer model.bin </dev/null
    equal "$output" ""
}

@test "a long list keeps its order across batches" {
    for _ in {1..3000}; do printf '%s\n' "$PWD"/{top,upper,lower}.png; done >list
    sed "s|.*/\(.*\).png|&$TAB\1|" list >wanted
    tch infer model.bin <list | cut -f1,2 | cmp - wanted
}

@test "a caller who writes one line and waits gets its answer" {
    converse model.bin top.png "top.png${TAB}top" "" "${TAB}ERROR" lower.png "lower.png${TAB}lower"
}

@test "--quiet leaves the records" {
    expect 0 infer model.bin --quiet <<<top.png
    equal "$(labels)" "top.png top"
}

@test "a list of paths may be in UTF-16" {
    expect 0 infer model.bin < <(printf 'top.png\r\nlower.png\r\n' | iconv -f UTF-8 -t UTF-16)
    equal "$(labels)" "top.png top;lower.png lower"
}

@test "an image itself may come on standard input" {
    expect 0 infer model.bin < <(cat upper.png)
    equal "$(labels)" "- upper"
}

@test "no name can break a record" {
    local name=$'a\tb\n"c",\\.png'
    cp top.png "$name"
    expect 0 infer model.bin "$name"
    equal "$(labels)" 'a\tb\n"c",\\.png top'
    expect 0 infer model.bin "$name" --format csv
    holds "$output" $'\n"a\tb\n""c"",\\.png",top,'
    expect 0 infer model.bin "$name" --format jsonl
    holds "$output" '"a\tb\n\"c\",\\.png"'
}

@test "images of any size run where the model's is free, with its channels" {
    model mean.ini 'float32[batch, 3, height, width]' 'x.mean((2, 3))'
    expect 0 infer mean.ini top.png wide.png --batch-size 8
    equal "${lines[0]}" "top.png${TAB}0.25${TAB}0.25${TAB}0.25"
    close "${lines[1]##*"$TAB"}" 0.2
}

@test "what is picked by name comes as numbers, even from the last layer" {
    expect 0 infer run top.png --output head
    equal "$(awk '{ print NF }' <<<"$output")" 4
}

@test "images that tch cannot read are counted as they are skipped" {
    mkdir mixed && cp top.png mixed && touch mixed/a.BMP mixed/b.gif mixed/notes.txt
    expect 0 infer run mixed
    holds "$stderr" "skipped 2 files under mixed"
}

@test "a list of paths with only carriage returns, or with NULs, is explained" {
    refused 1 "carriage returns" infer run < <(printf 'top.png\rlower.png\r')
    refused 1 "NULs; pipe it through tr" infer run < <(find "$IMAGES" -type f -print0)
}
