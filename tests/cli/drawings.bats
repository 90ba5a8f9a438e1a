#!/usr/bin/env bats
# tch inspect --html and --dot

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >skip.ini <<'END'
[inputs]
x = float32[batch, 4]

[Block]
inner = Linear(4, 4)
drop  = Dropout()
forward(x) = x + drop(inner(x))

[model]
first  = Linear(4, 4, bias=False)
block  = Block()
unused = Linear(4, 9)
scale  = Parameter(torch.ones(2, 2))
forward(x) =
    y = first(x)
    ignored = unused(y)
    {"scores": block(y.view(-1, 4)) * scale.flatten().exp(), "early": y}
END
}

# The arrows as Graphviz understands them, by the first lines of their boxes.
arrows() {
    tch inspect --dot "$@" | gvpr 'E { printf("%s > %s\n", tail.label, head.label) }' |
        sed -E 's/\\n[^>]*( >|$)/\1/g' | sort | paste -sd '|'
}

@test "arrows follow the data, round skips and through views, and leave out what is not needed" {
    equal "$(arrows skip.ini)" "Linear block.inner > add|Linear first > Linear block.inner|\
Linear first > add|Linear first > output early|add > mul scale|input x > Linear first|\
mul scale > output scores"
    expect 0 inspect skip.ini --dot
    holds "$output" '"Linear block.inner\n[batch, 4]\n20 parameters"'
    holds "$output" '"mul scale\n[batch, 4]\n4 parameters"'
    equal "$(sed -n '/subgraph/,/}/s/.*label="\([^\"]*\).*/\1/p' <<<"$output" | paste -sd '|')" \
        "Block block|Linear block.inner|add"
}

@test "bytecode is drawn as ops, named by their weights" {
    tch export --bytecode skip.ini -o skip.bin
    holds "$(arrows skip.bin)" "|input x > matmul first.weight|"
    holds "$(arrows skip.bin)" "|matmul first.weight > add|"
    tch inspect skip.bin --html >skip.html
    equal "$(xpath skip.html 'count(//path[@class="skip"])')" 2
}

@test "the page of ResNet-18 has every convolution and residual, and needs no other file" {
    tch inspect "$ROOT/models/resnet18.ini" --html >net.html
    equal "$(xpath net.html 'count(//svg//text[.="Conv2d"])')" 20
    equal "$(xpath net.html 'count(//svg//text[.="add"])')" 8
    # Three blocks have a layer on the shortcut, which the main path must go round.
    equal "$(xpath net.html 'count(//path[@class="skip"])')" 11
    holds "$(xpath net.html 'string(//dl)')" 11,689,512
    equal "$(xpath net.html 'count(//script | //link | //@src | //@href)')" 0
}

@test "every model of the zoo gives a sound page, and a graph in one piece" {
    for file in "$ROOT"/models/*.ini; do
        tch inspect "$file" --html | xmllint --noout -
        tch inspect "$file" --dot >graph.dot
        ccomps -s graph.dot
    done
}

@test "names stay text in both drawings" {
    model '<b>&.ini' 'float32[2]' '{"</text>\"\\N&lt;": x + 1}'
    tch inspect '<b>&.ini' --html >odd.html
    equal "$(xpath odd.html 'string(//h1)')" '<b>&.ini'
    equal "$(xpath odd.html 'string(//svg/g[last()]/text[2])')" '</text>"\N&lt;'
    tch inspect '<b>&.ini' --dot | dot -Tjson | grep -F '"text": "output <\/text>\"\\N&lt;"'
}

@test "a model too long for a page is cut short there, and says so" {
    model long.ini 'float32[2]' 'sum([x] * 5000)'
    tch inspect long.ini --html >long.html
    equal "$(xpath long.html 'count(//svg/g)')" 4096
    holds "$(xpath long.html 'string(//svg/../p)')" "the first 4096 boxes of 500"
}

@test "only a model is drawn, and in one way at a time" {
    tch export --safetensors skip.ini -o skip.safetensors
    npy x.npy 2 1 2
    refused 2 "nothing to draw; give its model file" inspect skip.safetensors --dot
    refused 2 "x.npy is not a model, so there is nothing to draw; leave out --html" inspect x.npy --html
    refused 2 "only one of" inspect skip.ini --html --json
}
