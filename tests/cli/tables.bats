#!/usr/bin/env bats
# Training on tables: CSV(), and the config that tch init writes for one.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    awk 'BEGIN {
        print "size,town,rooms,price"
        split("Ely Ayr Rye", towns)
        for (i = 1; i <= 90; i++) {
            size = i * 37 % 90 + 10.5
            print size "," towns[i % 3 + 1] "," (size > 70 ? 10 : size > 40 ? 9 : 2) "," 1000 + size * 20 + i % 3 * 300
        }
    }' >homes.csv
    cat >homes.ini <<'END'
[args]
outputs = 1

[inputs]
x = float32[batch, data.features]

[model]
head = Linear(data.features, outputs)

[data]
train = CSV("homes.csv")
valid = 0.2

[train]
optimizer = SGD(lr=0.1)
steps     = 3
END
    printf '%s\n' '[inputs]' 'x = float32[batch, data.features]' '[model]' 'forward(x) = x' \
        '[data]' 'train = CSV("t.csv", target=None)' >same.ini
}

# with TABLE ARGUMENTS: the override that trains on it.
with() {
    echo "data.train=CSV(\"$1\"${2:+, $2})"
}

@test "init, train and infer need no editing, and predictions are in the target's units" {
    tch init homes.csv >price.ini
    tch train price.ini -o price --quiet
    printf 'Town;extra;size;rooms\nAyr;x;50,5;9\n' >new.csv
    expect 0 infer price new.csv
    true_that "(${output#*"$TAB"} - 2310) ^ 2 < 40 ^ 2"
}

@test "a few whole numbers are classes, in the order of their values" {
    tch init homes.csv --target ROOMS >rooms.ini
    tch train rooms.ini -o rooms --quiet
    grep -qa '\["2", *"9", *"10"\]' rooms/model.bin
    printf 'size,town,price\n95,Ely,2900\n12,Ely,1240\n' >new.csv
    equal "$(tch infer rooms new.csv | cut -f2 | paste -sd ' ')" "10 2"
}

@test "init quotes any name of a file or a column" {
    sed "1s/price/Ann's 5\" \\\\ #/" homes.csv >"Bo's.csv"
    tch init "Bo's.csv" >quoted.ini
    expect 0 check quoted.ini
}

@test "the loss settles the task of a target of whole numbers" {
    expect 0 train homes.ini "$(with homes.csv 'target="rooms"')" 'train.loss=MSELoss()' -o run
    grep -qa regress run/model.bin
}

@test "a table trains the same however it is saved" {
    tch train homes.ini -o clean --quiet
    { printf 'Homes sold;;;\r\n\r\n' && sed 's/,/;/g; s/\./,/g; s/$/\r/' homes.csv; } >german.csv
    awk '{ print (NR > 1 ? NR - 2 : "") "," $0 "," }' homes.csv | gzip >indexed.csv.gz
    for table in german.csv indexed.csv.gz -; do
        tch train homes.ini "$(with $table)" -o run --force --quiet <homes.csv
        same_weights clean run
    done
}

@test "numbers are standardised, words are one-hot, and gaps are filled and counted" {
    printf 'a,w\n1,on\n3,off\nNA,on\n' >t.csv
    printf 'w,a\noff,5\n?,\nnew,2\nON,1\n' >new.csv
    expect 0 infer same.ini new.csv
    equal "$(cut -f2- <<<"$output" | tr '\t\n' ' /' | sed 's/\.0//g')" "3 1 0/0 0 1/0 0 0/-1 0 1/"
    holds "$stderr" "new.csv: filled 2 gaps from the training data (1 in 'a', 1 in 'w')"
    holds "$stderr" "met 1 word that the model does not know"
}

@test "validation rows have no part in the fit" {
    printf 'a,w\n10,p\n20,q\n' >t.csv
    expect 0 infer same.ini t.csv data.valid=0.5
    [[ $(cut -f2- <<<"$output" | tr '\t\n' ' /' | sed 's/\.0//g') =~ ^(0 1/10 0/|-10 0/0 1/)$ ]]
}

@test "an input of integers gets a vocabulary for each column, with 0 for a new word" {
    printf 'a,w\n10,q\n9,p\n10.0,r\n' >t.csv
    printf 'a,w\n9,r\n10,new\n' >new.csv
    expect 0 infer same.ini new.csv 'inputs.x=int64[batch, len(data.categories)]'
    equal "$(cut -f2- <<<"$output" | tr '\t\n' ' /')" "1 3/2 0/"
}

@test "identifiers and free text are left out, with a notice" {
    awk '{ print (NR > 1 ? NR ",note " NR : "HomeId,note") "," $0 }' homes.csv >named.csv
    tch train homes.ini -o clean --quiet
    expect 0 train homes.ini "$(with named.csv)" -o run
    holds "$stderr" "the column 'HomeId' holds identifiers or free text, so it is left out"
    holds "$stderr" "the column 'note' holds"
    same_weights clean run
}

@test "several targets are labels if all are 0 or 1, and else a regression" {
    printf 'a,red,round\n1,0,yes\n2,1,no\n3,1,yes\n' >t.csv
    tch train homes.ini "$(with t.csv 'target=["red", "round"]')" args.outputs=2 -o flags --quiet
    grep -qa multilabel flags/model.bin
    tch train homes.ini "$(with homes.csv 'target=["price", "size"]')" args.outputs=2 -o two --quiet
    grep -qa regress two/model.bin
}

@test "a validation table is matched by name, and must keep to the classes" {
    awk -F, -v OFS=, '{ print $4, "x" NR, $3, $2, $1 }' homes.csv >turned.csv
    expect 0 train homes.ini 'data.valid=CSV("homes.csv")' -o run
    same "$(tch train homes.ini 'data.valid=CSV("turned.csv")' -o turned --quiet)" "$output"
    sed 3s/Rye/Hull/ homes.csv >hull.csv
    refused 1 "hull.csv:3: row 2, column 'town': 'Hull' is none of the 3 classes: Ayr, Ely, Rye" \
        train homes.ini "$(with homes.csv 'target="town"')" 'data.valid=CSV("hull.csv")' args.outputs=3
}

@test "a bad row is named, or skipped and counted" {
    sed '5s/^[^,]*/big/; 9s/[^,]*$//' homes.csv >bad.csv
    refused 1 "bad.csv:5: row 4, column 'size': 'big' is not a number" train homes.ini "$(with bad.csv)"
    expect 0 train homes.ini "$(with bad.csv skip_bad=True)" -o skipped
    holds "$stderr" "skipped 2 bad rows"
    sed -i '5d; 9d' homes.csv
    tch train homes.ini -o run --quiet
    same_weights skipped run
}

@test "what is ambiguous is refused with its cause" {
    awk -F, '{ print; r += $3; p += $4 } END { print ",Total," r "," p }' homes.csv >t.csv
    refused 1 "t.csv:92: row 91: it holds the totals of the rows above" init t.csv
    sed 1d homes.csv >t.csv
    refused 1 "t.csv:1: the table has no header" init t.csv
    sed 1s/rooms/size/ homes.csv >t.csv
    refused 1 "columns 1 and 3 are both named 'size'" init t.csv
    printf 'a,y\n"1,234",0\n5,1\n' >t.csv
    refused 1 "t.csv:2: row 1, column 'a': '1,234' is ambiguous" init t.csv
    refused 1 "did you mean 'price'?" init homes.csv --target prise
}

@test "the columns of two inputs must be told apart" {
    sed 's/^x = .*/&\nw = int64[batch, 1]/' homes.ini >two.ini
    refused 2 "must be told the columns of all but one" train two.ini
    refused 2 "is the target" train homes.ini "$(with homes.csv 'inputs={"x": ["price"]}')"
}

@test "a damaged encoding is refused" {
    tch train homes.ini -o run --quiet
    LC_ALL=C sed 's/"commonest": *\([0-9]\)/"commonest": 7/' run/model.bin >bad.bin
    differ run/model.bin bad.bin
    refused 1 "damaged" infer bad.bin homes.csv
}

@test "columns that inputs does not name go in the order of their names" {
    tch train homes.ini -o clean --quiet
    awk -F, -v OFS=, '{ print $3, $2, $1, $4 }' homes.csv | sed '1s/size/SIZE/' >turned.csv
    tch train homes.ini "$(with turned.csv)" -o run --quiet
    same_weights clean run
    printf 'x10,X2,b\n-1,-1,-1\n1,1,1\n' >t.csv
    printf 'x10,X2,b\n10,2,7\n' >new.csv
    equal "$(tch infer -q same.ini new.csv | tr '\t' ' ')" "1 7 2 10"
    expect 0 infer same.ini new.csv "$(with t.csv 'target=None, inputs={"x": ["x10", "b"]}')"
    equal "$output" "1${TAB}10${TAB}7"
}

@test "a row of units is no sample, in training or in inference" {
    tch train homes.ini -o run --quiet
    for units in -,,-,- 'm2,,(count),EUR'; do
        sed "1a $units" homes.csv >units.csv
        refused 1 "units.csv:2: row 1: it holds no values" init units.csv
        expect 1 infer run units.csv
        holds "${lines[0]}" "1${TAB}ERROR${TAB}units.csv:2: row 1: it holds no values"
    done
    expect 0 infer run < <(printf 'size,town,rooms\n-,Ely,-\n')
}

@test "prose that opens with a date is a text, and no table that lacks its header" {
    { echo 'London, May 5, 1897' && seq -f 'It rained all day, for the %.0fth time' 30 && seq -f 'Day %.0f' 30; } >diary.txt
    expect 0 init diary.txt
    holds "$output" "Text("
    sed 1d homes.csv >homes.txt
    refused 1 "the table has no header" init homes.txt
}

@test "a word's spellings are one word or class, but short codes keep their case" {
    printf 'town,code,y\nSt Ives,a,No\nst\xc2\xa0ives,A,no\nEly,a,Yes\nELY,A,YES\n' >t.csv
    expect 0 infer same.ini t.csv -o x.npy
    holds "$stderr" "in the column 'y', spellings such as 'No' and 'no' are taken for one word"
    equal "$(tch calc 'x.sum(0)' x=x.npy)" "tensor([2., 2., 2., 2., 2., 2.])"
    holds "$(tch init t.csv)" "one of 2 classes"
}

@test "the decimal mark can be named where the table leaves it in doubt" {
    printf 'a;y\n1.500;1\n3.500;2\n' >t.csv
    refused 1 "decimal='.' or ',' in CSV(), or with --decimal" init t.csv
    refused 2 "--decimal takes '.' or ',', not 'x'" init t.csv --decimal x
    refused 2 "decimal takes '.' or ','" check homes.ini "$(with t.csv 'decimal=""')"
    tch init t.csv --decimal , >comma.ini
    tch export -q --bytecode same.ini "$(with t.csv 'decimal=","')" -o comma.bin
    holds "$(<comma.ini)" "decimal=','"
    printf 'a;y\n4.500;1\n' >new.csv
    equal "$(tch infer comma.bin new.csv -o x.npy && tch calc 'x.sum()' x=x.npy)" 'tensor(2.)'
    equal "$(tch infer comma.bin new.csv --decimal . -o x.npy && tch calc 'x.sum()' x=x.npy)" 'tensor(-2.4955)'
}

@test "eval takes the decimal mark too" {
    tch train homes.ini -o run --quiet
    sed 's/,/;/g; s/\.5/.500/' homes.csv >points.csv
    refused 1 "is ambiguous" eval run points.csv
    same "$(tch eval run points.csv --decimal .)" "$(tch eval run homes.csv)"
}

@test "between commas, a point shows that commas group thousands" {
    printf 'a,b\n1.125,"1,000"\n3.125,"3,000"\n' >t.csv
    expect 0 infer same.ini < <(printf 'a,b\n2.125,4000\n')
    equal "$output" "1${TAB}0${TAB}2"
}

@test "init takes several targets" {
    tch init homes.csv --target price,size >two.ini
    same "$(tch init homes.csv --target price --target size)" "$(<two.ini)"
    tch train two.ini -o two --quiet train.epochs=2
    equal "$(tch infer two homes.csv | awk 'END { print NF }')" 3
    awk -F, '{ print $1 "," (NR > 1 ? ($1 > 50) "," ($1 < 30) : "\"big, or huge\",small") }' homes.csv >flags.csv
    tch init flags.csv --target 'big, or huge' --target small >flags.ini
    tch train flags.ini -o flags --quiet
    equal "$(printf 'size\n95\n12\n' | tch infer flags | cut -f2 | paste -sd /)" "big, or huge/small"
}

@test "a column's statistics travel exactly" {
    printf 'time\n1700000001\n1700000003\n' >t.csv
    tch export -q --bytecode same.ini -o same.bin
    equal "$(tch infer same.bin t.csv | cut -f2 | paste -sd ' ')" "-1 1"
}

@test "a column of dates is a number of days, however they are written" {
    printf 'day,n\n2024-02-28,1\n2024-03-01,1\n' >t.csv
    tch export -q --bytecode same.ini -o same.bin
    printf '%s,1\n' day 2024/3/2 03.03.2024 '4 Mar 2024' '"March 5, 2024"' 45357 03/07/2024 3/13/2024 \
        2024-02-29T14:00:00+02:00 '2/29/2024 6:00 PM' NA | sed 1s/1/n/ >new.csv
    equal "$(tch infer -q same.bin new.csv | cut -f2 | paste -sd ' ')" "2 3 4 5 6 7 13 0.5 0.75 0"
    expect 1 infer same.bin < <(printf 'day,n\n03/04/2024,1\n2023-02-29,1\n2024,1\n')
    holds "${lines[0]}" "the day or the month may come first"
    holds "${lines[1]}" "is not a date"
    holds "${lines[2]}" "is not a date"
}

@test "the order of day and month travels with the model, and is never guessed" {
    printf 'day,n\n28/02/2024,1\n01/03/2024,1\n' >t.csv
    tch export -q --bytecode same.ini -o same.bin
    equal "$(printf 'day,n\n02/03/2024,1\n' | tch infer same.bin | cut -f2)" 2
    sed -i s/28/03/ t.csv
    expect 0 infer same.ini t.csv
    holds "$stderr" "'day' does not show whether days or months come first, so it is left out"
}

@test "a column of one word is left out, unless it has gaps, which are then the other word" {
    printf 'n,remark,tick\n1,fine,x\n3,fine,\n2,fine,x\n' >t.csv
    expect 0 infer same.ini t.csv
    equal "$(cut -f3- <<<"$output" | tr '\t\n' ' /')" "0 1/1 0/0 1/"
    holds "$stderr" "'remark' has the same word in every row"
    lacks "$stderr" filled
}
