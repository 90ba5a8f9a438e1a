#!/usr/bin/env bats
# torch.distributions, torch.special and torch.masked, which are written in the model language.

source "$BATS_TEST_DIRNAME/common.bash"

gives() {
    expect 0 calc "$2"
    equal "$output" "$1"
}

# near NUMBER MARGIN EXPRESSION
near() {
    gives 'tensor(True)' "(($3) - ($1)).abs() < $2"
}

@test "special functions have their tabulated values on both sides of a change of formula" {
    near 0.7651976866 1e-6 'torch.special.bessel_j0(torch.tensor(1))'
    near 0.1670246643 1e-6 'torch.special.bessel_j0(torch.tensor(20))'
    near -804.6084420 1e-3 'torch.special.log_ndtr(torch.tensor(-40.0))'
    near 'math.pi ** 2 / 6' 1e-6 'torch.special.zeta(2, torch.tensor(1.0))'
    gives 'tensor([-4., 40.])' 'torch.special.hermite_polynomial_h(torch.tensor([1, 2]), 3)'
}

@test "a masked reduction leaves out what the mask does" {
    local x='torch.tensor([1.0, 9.0, 3.0])' mask='torch.tensor([True, False, True])'
    gives 'tensor(2.)' "torch.masked.mean($x, mask=$mask)"
    gives 'tensor([0.1192, 0.0000, 0.8808])' "torch.masked.softmax($x, 0, mask=$mask)"
}

@test "densities, entropies and divergences follow their formulas" {
    near '-math.log(2 * math.pi) / 2 - 2' 1e-6 'Normal(1, 1).log_prob(torch.tensor(3.0))'
    near 'math.log(1.5)' 1e-6 'Beta(2, 2).log_prob(torch.tensor(0.5))'
    near 'math.log(4)' 1e-6 'Categorical(torch.ones(4)).entropy()'
    near 4.5 1e-6 'torch.distributions.kl_divergence(Normal(0, 1), Normal(3, 1))'
}

@test "samples have their family's mean, and rsample has its gradient" {
    near 1.5 0.05 'Gamma(3, 2).sample((10000,)).mean()'
    near 40 0.3 'torch.poisson(torch.full((10000,), 40.0)).mean()'
    near 90 0.2 'Binomial(100, 0.9).sample((10000,)).mean()'
    near 0.5 0.01 'torch.func.grad(lambda a: Gamma(a, 2).rsample((10000,)).mean())(torch.tensor(3.0))'
}

@test "a bad parameter is refused with its place and index, unless validate_args is off" {
    local scale='torch.tensor([[1.0, 2.0], [-1.0, 1.0]])'
    refused 1 'expression:1:1: scale of Normal must be greater than 0, but is not at index [1, 0]' \
        calc "Normal(0, $scale).entropy()"
    gives 'tensor(1)' "Normal(0, $scale, validate_args=False).entropy().isnan().sum()"
    refused 1 'a value of Poisson must be a whole number' calc 'Poisson(2).log_prob(torch.tensor(0.5))'
}

@test "what a family lacks is refused by name" {
    refused 2 'Poisson has no rsample' calc 'Poisson(2).rsample()'
    refused 2 "Poisson has no 'entropy'" calc 'Poisson(2).entropy()'
    refused 2 'from Normal to Poisson' calc 'torch.distributions.kl_divergence(Normal(0, 1), Poisson(2))'
    refused 2 "'Normal'" calc 'torch.distributions.Normol(0, 1)'
}

@test "a module may hold a distribution, which follows its parameters and ignores the args' names" {
    cat >net.ini <<'END'
[args]
len = 3
[inputs]
x = uint8[batch, 1]
[model]
loc   = Parameter(torch.zeros(1))
prior = Independent(Normal(loc, 1), 1)
init() = loc.fill_(5)
forward(x) = prior.log_prob(x.float()) + math.log(2 * math.pi) / 2
END
    npy x.npy '2, 1' 5 7
    expect 0 infer net.ini x.npy -o y.npy
    expect 0 calc 'y.round().long()' y=y.npy
    equal "$output" 'tensor([ 0, -2])'
}

@test "a transform's cache keeps the density of a saturated sample finite" {
    local squashed='TransformedDistribution(Normal(20, 1), [TanhTransform(cache_size=1), AffineTransform(1, 2, cache_size=1)])'
    for draw in sample rsample; do
        # The normal's mean log density, and the log of the slope, 8 exp(-2x), at its mean.
        near '-math.log(2 * math.pi * math.e) / 2 + 40 - math.log(8)' 0.1 \
            "(lambda d: d.log_prob(d.$draw((10000,))).mean())(Independent($squashed, 0))"
    done
}

@test "a value outside a transform's range, or of another event's shape, is refused" {
    refused 1 'a value of TransformedDistribution must be from 0 to 1, but is not at index [1]' \
        calc 'TransformedDistribution(Normal(0, 1), SigmoidTransform()).log_prob(torch.tensor([0.5, 2]))'
    for family in 'Dirichlet(' 'OneHotCategorical(' 'MultivariateNormal(scale_tril=torch.eye(3), loc='; do
        refused 2 'must end in the shape (3,), but is (1,)' \
            calc "${family}torch.ones(3)).log_prob(torch.ones(1))"
    done
}

@test "an argument of the wrong kind is refused by its name" {
    refused 2 '1:1: loc of Normal must be a tensor of real numbers' calc 'Normal([0, 1], 1)'
    refused 2 'scale of Normal must be a tensor of real numbers' calc 'Normal(0, torch.tensor(1j))'
    refused 2 'probs of Categorical must be a tensor' calc 'Categorical([0.5, 0.5])'
    refused 2 'Independent needs a distribution' calc 'Independent(torch.ones(2), 1)'
    refused 2 'kl_divergence needs a distribution' calc 'torch.distributions.kl_divergence(1, 2)'
    refused 2 'write (5,)' calc 'Normal(0, 1).sample(5)'
    refused 2 'has 2 items, but its matrix 3 rows' calc 'MultivariateNormal(torch.ones(2), torch.eye(3))'
}
