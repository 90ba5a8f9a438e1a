#!/usr/bin/env bats
# Habits of PyTorch code that is pasted into a model file, and settings that would do nothing.

source "$BATS_TEST_DIRNAME/common.bash"

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    make_regression
    npy pair.npy '1, 2' 1 2
}

# pasted LINE...: a model of x, which is [batch, 2], with these lines.
pasted() {
    printf '%s\n' '[inputs]' 'x = float32[batch, 2]' '[model]' "$@" >pasted.ini
}

result() {
    tch infer pasted.ini pair.npy | cut -f2
}

@test "axis and keepdims stand for dim and keepdim" {
    pasted 'forward(x) = torch.sum(x, axis=1, keepdims=True)[:, :1]'
    close "$(result)" 3
    pasted 'forward(x) = x.sum(axis=1, dim=1)'
    refused 2 "gets 'dim' twice" infer pasted.ini pair.npy
}

@test "a tensor can be marked for torch.autograd.grad" {
    pasted 'forward(x) =' ' y = (x + 1).detach().requires_grad_(True)' \
        ' torch.autograd.grad((y * y).sum(), y, create_graph=True)[0].sum(1, keepdim=True)'
    close "$(result)" 10
}

@test "item and tolist read constants, and nothing else" {
    pasted 'rates = [v.item() for v in torch.linspace(0, 1, 5)]' \
        'grid = torch.arange(4).view(2, 2).tolist()' 'forward(x) = x[:, grid[0][1]:] * rates[3]'
    close "$(result)" 1.5
    pasted 'n = torch.rand(1).item()'
    refused 2 "not known while the graph is built" infer pasted.ini pair.npy
    pasted 'n = torch.ones(2).item()'
    refused 2 "use tolist()" infer pasted.ini pair.npy
}

@test "the lines of a Python class are refused with their cure" {
    pasted '[Block(nn.Module)]'
    refused 2 "a class needs no base" infer pasted.ini pair.npy
    pasted 'super().__init__()'
    refused 2 "leave the line out" infer pasted.ini pair.npy
    pasted 'self.register_buffer("a", torch.ones(1))'
    refused 2 "name = Buffer(...)" infer pasted.ini pair.npy
}

@test "a teacher or an interval that does nothing gets a notice" {
    expect 0 train line.ini -o idle 'train.teacher=Identity()' train.scheduler_interval=step
    holds "$stderr" "no loss calls the teacher"
    holds "$stderr" "has no scheduler to move"
    expect 0 train line.ini -o used 'train.teacher=Identity()' train.scheduler_interval=step \
        'train.scheduler=StepLR(2)' 'train.loss(output, x)=F.mse_loss(output, teacher(x))'
    lacks "$stderr" "no loss calls"
    lacks "$stderr" "no scheduler"
}

@test "a schedule over total_steps that moves once an epoch gets a notice" {
    local settings=(line.ini data.batch_size=1 train.epochs=2
        'train.scheduler=CosineAnnealingLR(total_steps)')
    expect 0 train "${settings[@]}" -o slow
    holds "$stderr" "moves once an epoch"
    expect 0 train "${settings[@]}" -o right train.scheduler_interval=step
    lacks "$stderr" "moves once an epoch"
}

@test "a stray comma, a plain list or a misspelt tie does not drop a line unseen" {
    pasted 'a = Linear(2, 2),' 'b = ReLU()'
    refused 2 "pasted.ini:4:1: 'a' is the tuple (Linear,)" infer pasted.ini pair.npy
    holds "$stderr" "remove the comma"
    pasted 'a = [Linear(2, 2), ReLU()]'
    refused 2 "use Sequential(...)" infer pasted.ini pair.npy
    pasted 'a = Linear(2, 2)' 'b = Linear(2, 2)' 'b.wieght = a.weight'
    refused 2 "pasted.ini:6:3: the module Linear has no 'wieght'; did you mean 'weight'?" \
        infer pasted.ini pair.npy
    pasted 'a = Linear(2, 2)' 'a.weight_g = Parameter(torch.ones(2))'
    expect 0 infer pasted.ini pair.npy
    pasted 'parts = [Flatten(), ReLU()]' 'a = Sequential(*parts)' 'a.label = "new"'
    equal "$(result)" 1
}

@test "a layer is inserted before the others" {
    pasted 'a = Sequential(Threshold(9, 5), ReLU())' 'init() = a.insert(0, Threshold(9, 20))'
    equal "$(result)" 20
    pasted 'a = ModuleList([ReLU(), Tanh()])' 'init() = a.insert(1, Threshold(9, 3))' \
        'forward(x) = a[1](x) * len(a) + a[2](x * 0)'
    equal "$(result)" 9
}

@test "what Python or another INI file would take is refused with its cure" {
    pasted 'forward(x) =' ' """Two' ' lines."""' ' x'
    refused 2 "start each line of a docstring with #" infer pasted.ini pair.npy
    pasted 'a = ReLU()' 'init() = a.__class__'
    refused 2 "isinstance" infer pasted.ini pair.npy
    pasted '[args]' 'root = /data/photos'
    refused 2 "put it in quotes" infer pasted.ini pair.npy
    pasted '[args]' 'weights = None'
    refused 2 "put it in quotes" infer pasted.ini pair.npy args.weights=best.pt
    refused 2 "give it a name alone" infer pasted.ini pair.npy 'inputs.x=float32[None, 2]'
}

@test "a wholly masked query has weights of zero, and no NaN in its result or gradient" {
    pasted 'm = MultiheadAttention(2, 1)' 'forward(x) =' ' q = x.repeat(2, 1)[:2] * 1' \
        ' y, w = m(q, q, q, attn_mask=torch.tensor([[True, True], [False, True]]))' \
        ' slope = torch.autograd.grad(y.sum() + w.square().sum(), q)[0]' \
        ' torch.cat([w.flatten(), y[0], slope.isnan().sum()[None]])[None]'
    equal "$(tch infer pasted.ini pair.npy -q | cut -f2- | tr '\t' ' ')" "0 0 1 0 0 0 0"
}
