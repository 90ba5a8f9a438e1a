#!/usr/bin/env bats
# report.html and the event files. tests/parity/events.py reads the latter as TensorBoard does.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_classifier
    make_regression
}

page() {
    xpath run/report.html "$1"
}

state() {
    page 'string(//header/span)'
}

# The texts that an expression selects, with bars between.
texts() {
    page "$1/text()" | paste -sd '|'
}

@test "a finished run's page has its best figures, curves, confusion, model and config" {
    tch train stripes.ini -o run train.log_every=2 'train.monitor=max valid_loss' >last
    equal "$(state)" finished
    equal "$(texts '//dt[.="step" or .="best step"]/../dd')" "24|$(field best_step last)"
    same "$(texts '//dt[.="valid_loss"]/../dd')" \
        "$(printf %.4g "$(grep '"step": 6,' run/metrics.jsonl | field valid_loss)")"
    equal "$(texts '//section[svg]/h3')" "loss|accuracy|learning rate"
    equal "$(page 'count((//svg)[1]/g[@class="train"]/circle)')" 12
    equal "$(page 'count((//svg)[1]/g[@class="valid"]/circle)')" 4
    equal "$(texts '//table[@class="matrix"]/tr/th/span')" "top|upper|lower"
    equal "$(page 'sum(//table[@class="matrix"]//td[text()])')" 15
    close "$(page 'sum(//td[contains(@class, "hit")])') / 15" "$(tch eval run --json | field accuracy)"
    equal "$(texts '//svg//text[@class="name"]')" "image|flatten|hidden|relu|head|output"
    same "$(page 'string(//pre)')" "$(<run/config.ini)"
    equal "$(page 'count(//script | //link | //@src | //@href | //meta[@http-equiv="refresh"])')" 0
}

@test "a run's page reloads itself while it runs, and then says what stopped it" {
    "$TCH" train line.ini -o run train.steps=2000000000 train.log_every=1000 2>/dev/null 3>&- &
    local job=$! curves=0
    for _ in {1..400}; do
        curves=$(page 'count(//polyline)' 2>/dev/null) && ((curves)) && break
        sleep 0.05
    done
    cp run/report.html running.html || true
    kill -TERM $job
    wait $job || (($? == 75))
    equal "$curves" 2
    equal "$(xpath running.html 'string(//header/span)')" running
    equal "$(xpath running.html 'count(//meta[@http-equiv="refresh"])')" 1
    equal "$(state)" stopped
    holds "$(texts '//main/p')" "A signal stopped it"
}

@test "a failed run's page says why" {
    expect 1 train line.ini -o run train.steps=100 'train.optimizer=SGD(lr=100)'
    equal "$(state)" failed
    holds "$stderr" "$(page 'string(//p[contains(@class, "reason failed")])' | grep step)"
}

@test "a resumed run has the page of an undisturbed one" {
    local settings=(train.log_every=2 'train.monitor=max valid_loss')
    tch train stripes.ini -o run "${settings[@]}"
    mv run whole
    tch train stripes.ini -o run "${settings[@]}" train.epochs=2
    expect 75 train stripes.ini -o run "${settings[@]}" --resume train.time_limit=0.000001
    holds "$(texts '//main/p')" time_limit
    tch train stripes.ini -o run "${settings[@]}" --resume
    diff <(grep -v '<header>' whole/report.html) <(grep -v '<header>' run/report.html)
}

@test "names stay text" {
    tch train stripes.ini -o '<i>&run' \
        'data.classes=["<script>alert(1)</script>", "\"><img src=x>", "&amp;\x1b"]' \
        'train.loss(output, target)={"loss": F.cross_entropy(output, target), "</h3>\"": output.mean()}'
    mv '<i>&run' run
    equal "$(page 'count(//script | //img | //i)')" 0
    equal "$(page 'string(//h1)')" '<i>&run'
    equal "$(page 'string((//thead//span)[1]/@title)')" '<script>alert(1)</script>'
    equal "$(page 'string((//thead//span)[2])')" '"><img src=x>'
    equal "$(page 'string((//thead//span)[3])')" '&amp;�'
    equal "$(page 'string((//section)[2]/h3)')" '</h3>"'
    same "$(page 'string(//pre)')" "$(<run/config.ini)"
}

@test "too many classes for a matrix give the commonest mistakes" {
    tch train stripes.ini -o run data.classes=None 'model.head=Linear(8, 100)' train.steps=1 >last
    equal "$(page 'count(//table[@class="matrix"])')" 0
    close "1 - $(page 'sum(//section[h3="Commonest mistakes"]//td[3])') / 15" "$(field valid_accuracy last)"
}

@test "the page of a long run is no larger than that of a short one" {
    tch train line.ini -o short train.steps=512
    tch train line.ini -o run train.steps=16384
    true_that "$(wc -c <run/report.html) < 1.1 * $(wc -c <short/report.html)"
}

@test "--force leaves one event file of ours, and those of other programs" {
    tch train line.ini -o run
    tch train line.ini -o run --resume train.steps=4
    touch run/events.out.tfevents.1.host
    tch train stripes.ini -o run --force
    equal "$(find run -name '*tfevents*.tch' | wc -l)" 1
    equal "$(find run -name '*tfevents*' | wc -l)" 2
    equal "$(find run -name '.*' -o -name 'replaced*')" ""
    holds "$(page 'string(//pre)')" CrossEntropyLoss
}

@test "a replacement that fails before its first checkpoint leaves the page and the events alone" {
    tch train line.ini -o run
    cp -a run before
    expect 1 train line.ini -o run --force train.steps=100 train.checkpoint_every=100 'train.optimizer=SGD(lr=100)'
    diff -r before run
}

@test "someone's own report.html is not overwritten" {
    mkdir run && echo mine >run/report.html
    refused 1 "run/report.html is your own file" train line.ini -o run
}

@test "a page that cannot be written gets one warning, and the run finishes" {
    tch train line.ini -o run
    ln -sf /dev/full run/report.html
    expect 0 train line.ini -o run --resume train.steps=4
    equal "$(grep -c 'cannot write run/report.html: No space' <<<"$stderr")" 1
    holds "$output" '"best_step": 4'
}
