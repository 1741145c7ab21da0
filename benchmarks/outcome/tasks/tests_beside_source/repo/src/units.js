const toMiles = (km) => km / 1.609344;

module.exports = { toMiles };
