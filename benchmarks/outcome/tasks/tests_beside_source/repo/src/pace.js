function toPace(seconds, km) {
  if (km <= 0) return null;
  const perKm = Math.round(seconds / km);
  return `${Math.floor(perKm / 60)}:${String(perKm % 60).padStart(2, '0')}`;
}

module.exports = { toPace };
